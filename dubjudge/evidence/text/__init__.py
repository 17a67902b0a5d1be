"""Scripts and transcripts as spoken words."""
