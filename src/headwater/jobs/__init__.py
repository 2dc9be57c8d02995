"""Background work: durable jobs, routines that repeat, and the processes that do them."""
