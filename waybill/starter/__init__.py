"""The projects that `waybill init` starts from."""
