"""Who hands a job to Ray. There is one module for each `submissionMode`."""
