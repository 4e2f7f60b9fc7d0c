"""The first reader of the instructions: predicts how long a launch takes."""
