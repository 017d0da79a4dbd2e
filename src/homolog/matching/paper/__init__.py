"""AttPos as its authors run it: no refinement, and no check of the map."""
