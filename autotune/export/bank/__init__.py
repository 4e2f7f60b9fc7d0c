"""`--format cann-bank`: the folder that TUNE_BANK_PATH names."""
