"""One run of the gate: `conduct.run(request, observer)` takes the steps of `table.TABLE`."""
