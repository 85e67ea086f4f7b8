"""Tables that people lay out: delimited text and workbooks."""
