"""The project's colours. The hues are Okabe and Ito's, which colour-blind readers tell apart."""

PAPER = "#FBFAF6"
PANEL = "#ECEAE2"
RULE = "#CFCCC2"
MUTED = "#66655F"
INK = "#1E2227"
WHITE = "#FFFFFF"

BLUE = "#0072B2"
SKY = "#56B4E9"
PALE_BLUE = "#D5E9F6"
ORANGE = "#E69F00"
PALE_ORANGE = "#F7D48A"
VERMILION = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"

CASE = "#3A3F45"
GLASS = "#0A1812"
GLOW = "#5CF5B4"
UNLIT = "#12291F"

ALL = [value for name, value in list(globals().items()) if name.isupper()]
