"""Each table that both the text and the page show: its columns, their headings and units, and their values."""
