"""What the designer and the language server share, and the language server itself."""
