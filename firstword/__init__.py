"""The Python client for a Firstword cluster. It imports neither Ray nor torch."""

from firstword.async_client import AsyncClient, AsyncSpeech
from firstword.client import Client
from firstword.errors import FirstwordError
from firstword.options import Options
from firstword.speech import Speech

__all__ = ["AsyncClient", "AsyncSpeech", "Client", "FirstwordError", "Options", "Speech"]
