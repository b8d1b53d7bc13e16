"""What people have ruled about pairs, findings and scenes."""
