"""Generated NN tests: NNAPI specs, read and run with no code generation step."""
