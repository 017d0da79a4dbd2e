"""The units of length that files get mixed up between."""

# The factor between two units, with the smaller and the larger one. Common mistakes come first.
UNIT_FACTORS = {
    1000.0: ("millimetres", "metres"),
    25.4: ("millimetres", "inches"),
    10.0: ("millimetres", "centimetres"),
    100.0: ("centimetres", "metres"),
    2.54: ("centimetres", "inches"),
    1 / 0.3048: ("feet", "metres"),
    1 / 0.0254: ("inches", "metres"),
    304.8: ("millimetres", "feet"),
    1e6: ("micrometres", "metres"),
}
