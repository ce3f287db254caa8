"""Rules on the variables that ReadValue and Assign share."""
