# Tests of the ops and their rows.
