"""The kernel library against its peers. Each module but the harness has `rows(device)`."""
