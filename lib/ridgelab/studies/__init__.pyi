from .evaluation import evaluate_global_hallucination as evaluate_global_hallucination
from .evaluation import evaluate_local_errors as evaluate_local_errors
from .evaluation import evaluate_quality as evaluate_quality
from .evaluation import evaluate_verification as evaluate_verification
from .identification import evaluate_identification as evaluate_identification
from .report import write_report as write_report
from .result import StudyResult as StudyResult
