"""The same jobs in other libraries, a module for each."""
