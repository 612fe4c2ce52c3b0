// Tests the `state_space` stage.
