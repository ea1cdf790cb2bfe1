from .figures import check_figures as check_figures
from .figures import write_figures as write_figures
from .page import write_report as write_report
from .predictions import check_predictions as check_predictions
from .predictions import write_predictions as write_predictions
