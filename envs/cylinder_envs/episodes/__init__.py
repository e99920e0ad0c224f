"""Episode files, and the wrapper that writes them."""
