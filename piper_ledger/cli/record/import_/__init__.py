"""Import a file. Importing it again adds nothing."""
