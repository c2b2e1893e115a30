"""One module for each command. It holds a function with the command's name."""
