"""Camera RAW files: LibRaw unpacks them, and the kernels here develop them."""
