"""The stages of a run: fetch, filter, enrich, map, write and cleanup; also dispatch and compare."""
