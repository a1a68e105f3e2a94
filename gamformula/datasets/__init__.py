"""Small real data sets for examples."""

from importlib.resources import files

import pandas as pd

__all__ = ["blood_pressure"]


def blood_pressure() -> pd.DataFrame:
    """Blood pressure in 1982 of 1,629 people who smoked cigarettes in 1971.

    =============  ===========================================================
    sbp            Systolic blood pressure in 1982, mmHg (77 missing)
    dbp            Diastolic blood pressure in 1982, mmHg (81 missing)
    age            Age in 1971, years
    weight         Weight in 1971, kg
    height         Height in 1971, cm
    cholesterol    Serum cholesterol in 1971, mg per 100 ml (16 missing)
    sex            "female" or "male"
    cigarettes     Cigarettes a day in 1971
    smoking_years  Years of smoking
    quit_smoking   1 if the person quit between the first survey and 1982
    exercise       Recreational exercise in 1971: "little", "moderate", "much"
    death          1 if the person had died by 1992
    =============  ===========================================================

    The data are from the NHANES I Epidemiologic Follow-up Study (NHEFS) of the US National Center for Health
    Statistics and the National Institute on Aging, https://wwwn.cdc.gov/nchs/nhanes/nhefs/, as prepared by Hernán and
    Robins for their book *Causal Inference* and distributed as `nhefs` in the R package causaldata.
    """
    with files(__name__).joinpath("blood_pressure.csv").open("rb") as file:
        return pd.read_csv(file)
