"""The tuned numbers of `align`. Lengths are in voxels, and odds and scores are logarithms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Describe
    sized_scans: int = 24  # are read ahead to choose the voxel; their median is steady enough
    size_ratio: float = 5.0  # a scan that suits a voxel this much larger has 25 times the samples
    full_scans: int = 4  # in a process's memory at once
    real_points: int = 60_000  # that a scan keeps for the last refinement: 3 MB
    # Choose pairs
    words: int = 512  # of the vocabulary; with 32, the tenth-best neighbours are ranked worse
    first_partners: int = 3  # the most similar scans, with which each is tried
    # Of further pairs between groups: whether the most promising also get a wide search, and
    # whether the last score will do.
    rounds: tuple[tuple[bool, bool], ...] = (
        *[(False, False)] * 2,
        *[(True, False)] * 2,
        *[(True, True)] * 2,
    )
    further_pairs: int = 12  # for each group in such a round, and one more for every two scans
    wide_pairs: int = 3  # for each group, and one more for every four scans: 4 times the cost
    start_partners: int = 4  # those that overlap most where the given starts put them
    rough_distance: float = (
        6.0  # within which scans count as meeting, despite drift or rough starts
    )
    loop_hops: int = 3  # scans that meet, yet are this far apart in the graph, may close a loop
    # Select
    hypotheses: int = 6  # kept of each pair
    least_odds: float = -1.0  # a pose below this says nothing
    trusted_odds: float = 6.0  # the calibration saw no wrong poses beyond, so more counts a fifth
    rival_gap: float = 1.5  # the most that a pose which `register` calls a rival may trail by
    start_odds: float = 2.5  # added to a pose that was refined from the given starts
    agreement: float = 0.15  # radii of the smaller scan between two poses that are one answer
    drift: float = 0.06  # more for each radius between their pairs: a pair is about 3 degrees off
    supporters: int = 6  # pairs that count for one join
    early_score: float = 5.0  # for a join, while pairs remain to be tried
    last_score: float = 3.0  # at the end; fewer scans need less, down to what `register` does
    margin: float = 2.0  # over the next best pose of the two groups
    basin: float = 0.3  # radii; a rival this near is the same fit, less well converged
    point_weight: float = 0.1  # in a pair's information: `register` also went by the looks
    # Check a join
    contact_samples: int = 300  # of each scan
    contact_pairs: int = 48  # the closest pairs of scans between the two groups
    usual_clash: float = 0.15  # clashing over shared surface that noise and occlusion explain
    clash_weight: float = 4.0  # score lost for each factor of e beyond that
    most_penalty: float = 5.0  # on a trusted pair's join: a hull also holds what was not seen
    slight_detail: float = 0.1  # of what counts as holding a motion: enough after a wide search
    # Refine
    graph_widths: tuple[float, ...] = (4, 4, 2, 1, 1)  # in `agreement`s, step by step
    neighbours: int = 8  # that each scan is refined against, besides those it was matched with
    least_overlap: float = 0.08  # of the smaller scan, for a neighbour
    coarse_distances: tuple[float, ...] = (3.0, 2.5, 2.0, 1.5)  # what the pose graph leaves
    fine_samples: int = 1200  # real points of each scan, in each of its pairs
    fine_steps: int = 10
    least_step: float = 0.1  # of the residual, which at first is misalignment more than noise


SETTINGS = Settings()
