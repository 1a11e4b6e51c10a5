"""From a webhook or an outbox row to the run that sends its record."""
