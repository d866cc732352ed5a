- say: Too late.
  delay: 1h
