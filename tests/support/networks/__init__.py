"""Small networks that several test files share."""
