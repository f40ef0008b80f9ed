"""Files as blocks of rows or records, whatever they hold: separated values, JSON or Parquet, compressed or not."""
