"""The command for the real-data results of Duan et al. (2018)."""

from hazardbench.papers.duan2018 import app

if __name__ == "__main__":
    app()
