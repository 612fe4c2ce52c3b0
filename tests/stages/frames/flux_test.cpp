// Tests the `flux` stage.
