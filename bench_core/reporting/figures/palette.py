"""Colours that colour-blind readers can distinguish, after Okabe and Ito."""

BACKGROUND = "#ffffff"
FOREGROUND = "#1b2430"
MUTED = "#5d6877"
FAINT = "#aab3bf"
GRID = "#e6e9ee"
BLUE = "#0072b2"
RED = "#c85200"
SERIES = (BLUE, RED, "#008a65", "#b8609a", "#b98000", "#3f9fd6", FOREGROUND, MUTED)

#: The replacement of each colour in the page's dark mode.
DARK_COLORS = {
    BACKGROUND: "#171c24",
    FOREGROUND: "#e6eaf0",
    MUTED: "#9ba6b5",
    FAINT: "#5a6574",
    GRID: "#2a323e",
    BLUE: "#62b6ee",
    RED: "#ff9350",
    SERIES[2]: "#35c9a0",
    SERIES[3]: "#e69ccb",
    SERIES[4]: "#ecd24a",
    SERIES[5]: "#b5e0fa",
}
