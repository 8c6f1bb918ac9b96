# Table 2 and Figure 3. All rows but the last two have the paper's noise on features.
rows = {
    "plain": "row_plain",
    "NA": "row_na",
    "NB": "row_nb",
    "NAN": "row_nan",
    "NAN+NB": "row_nan_nb",
    "NAN+NB+NA": "row_nan_nb_na",
    "Eq. 4 as written": "row_eq4",
    "pixel NB": "row_pixel_nb",
    "pixel NB, random": "row_pixel_random",
}
