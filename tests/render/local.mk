# Tests of tables, watch and trace formats.
