// Tests what all controllers share: limits, slew, offset, opening and faults.
