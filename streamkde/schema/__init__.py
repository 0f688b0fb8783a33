"""What a value means, and the way from records and tables to the lines that compiled code reads."""
