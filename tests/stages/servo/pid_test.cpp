// Tests the `pid` stage.
