"""What an operator or a command does from start to end: import, export, and work on caches."""
