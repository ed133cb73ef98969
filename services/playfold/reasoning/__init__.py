"""Reasoning functions: a document, and the prompt that it makes of an input. No I/O."""

from playfold.reasoning.config import Config, model_problem
from playfold.reasoning.document import ReasoningFunction, read_reasoning
from playfold.reasoning.rendering import Prompt

__all__ = ["Config", "Prompt", "ReasoningFunction", "model_problem", "read_reasoning"]
