"""Which of several systems is best, and which of several takes."""
