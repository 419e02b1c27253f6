pg_sequence:
  query: SELECT schemaname, sequencename, last_value FROM pg_sequences
  metrics:
    - schemaname: { usage: LABEL }
    - sequencename: { usage: LABEL }
    - last_value: { usage: GAUGE, description: The last value drawn }
