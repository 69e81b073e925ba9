"""Errors that a user can act on. Each message names the cause and the remedy, and needs no traceback."""


class FdeslError(Exception):
    """The base of every expected failure."""


class ConfigError(FdeslError):
    """The settings, or a suite of expectations, cannot be used as written."""


class SettingsChangedError(ConfigError):
    """The settings would make rows that mean something else than those behind the live model."""


class InputError(FdeslError):
    """A landed file cannot be read. The message names the file, the place and the cause."""


class TrainingError(FdeslError, ValueError):
    """The rows and labels at hand cannot give a model."""


class ModelError(FdeslError):
    """A model file is damaged, or does not behave as the model it was made from."""


class DeviceError(FdeslError):
    """The device that the settings demand is not in use."""


class StoreError(FdeslError):
    """A bucket or folder cannot be reached, or holds something unexpected."""


class ConflictError(StoreError):
    """Something else changed an object between the moment it was seen and the moment it was used."""


class DamagedRecordError(StoreError):
    """A record in the store does not parse."""

    def __init__(self, message: str, fault: str = "") -> None:
        super().__init__(message)
        self.fault = fault


class LedgerError(StoreError):
    """The ledger is lost, damaged or out of date. Nothing runs until `fdesl repair` has restored it."""


class NotReadyError(FdeslError):
    """A day cannot run yet: its files are not all there, or an earlier day has not finished."""


class DayFailedError(FdeslError):
    """A day's final answer is bad news. It is recorded, and trying again will not change it."""
