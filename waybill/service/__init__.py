"""`waybill serve`: the process that owns the state, carries out all runs and answers over HTTP."""
