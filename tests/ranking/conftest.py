import pytest

from toolsift import Router

DESCRIPTIONS = {
    "track_shipment": "Get the delivery status of a parcel.",
    "get_weather": "Current weather for a city.",
    "send_email": "Send an email.",
    "archive_email": "Move an email out of the inbox and keep it.",
    "delete_email": "Delete an email for good.",
    "create_event": "Add a meeting to the calendar.",
    "get_balance": "The balance of a bank account.",
    "transfer_money": "Transfer money between accounts.",
    "book_flight": "Book a flight.",
    "book_hotel": "Reserve a hotel room.",
    "list_tags": "List a repository's tags.",
    "play_music": "Play a song or a playlist.",
    "set_alarm": "Set an alarm.",
    "translate_text": "Translate text into another language.",
    "get_stock_price": "The latest price of a share.",
    "find_recipe": "Find a recipe by dish or ingredient.",
    "restart_server": "Reboot a virtual machine.",
    "create_invoice": "Bill a customer.",
    "order_taxi": "Call a taxi to an address.",
    "resize_image": "Change a picture's size.",
    "help": "Describe the calibration of the spectrometer.",
    "frobnicate": "Internal routine 7.",
}


@pytest.fixture
def tools():
    return [
        {"name": name, "description": description} for name, description in DESCRIPTIONS.items()
    ]


@pytest.fixture
def router(tools):
    return Router(tools)
