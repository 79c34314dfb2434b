"""Turn a claimed cause into a tested one."""
