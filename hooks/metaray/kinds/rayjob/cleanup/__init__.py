"""What goes once a job has finished or is deleted, and when."""
