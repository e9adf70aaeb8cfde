"""Generated people, for trying the suite without a download."""
