"""What a command found, and its forms: terminal text, CSV and an HTML page."""
