// Tests the `spots` stage.
