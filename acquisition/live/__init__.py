"""What the live pages of all captures share: the server, the QR code, the style and the polling."""
