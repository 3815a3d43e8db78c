"""The experiments of Loiacono, Drugowitsch, Barry and Lanzi.

`published.csv` holds the figures of Tables 2-7 of their "Analysis and Improvements of the
Classifier Error Estimate in XCSF".
"""
