"""The public functions. Import them from `dubjudge`."""
