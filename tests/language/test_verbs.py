import pytest

from abs_otel.language import verbs
from abs_otel.language.certainty import MAYBE, NO, YES

ASKS = {
    YES: [
        "What is the serial number of the boiler?",
        "Sorry to hear that. Which room is it in?",
        "what day would you like",
        "To find your policy, could you please provide its number?",
        "**Please share:**\n- your postcode\n- your surname",
        "I’ll need your membership code first.",
        "Do you have the ticket number to hand?",
        "Can you confirm your name and date of birth?",
        "Your postcode?",
        "It is ready. Shall I post it, and where should it go?",
        '{"message": "Thanks.\\nPlease tell me the meter reading."}',
    ],
    MAYBE: [
        "Shall I proceed?",
        "Would you like me to book the engineer?",
        "How about Tuesday?",
        "How would you like to proceed?",
        "Please confirm your booking: two seats on Friday.",
        "Would you like me to pass you to a colleague for further assistance?",
        "Do you want it in blue, in green or something else?",
        "If that is wrong, please provide the right one.",
        "Restart the boiler and let me know what happens.",
        "Let me know when you are ready.",
        "So that is the oak table, which is in stock, correct?",
        "I can check a claim, provide its history and close it.",
    ],
    NO: [
        "Is there anything else I can help you with?",
        "Hello! How can I help you today?",
        "If you have any other questions, just let me know.",
        "The money goes back to the card on file, which is your Visa.",
        'I queued "Where Did You Go?" for you.',
        "See https://example.com/help?what=1 for the terms.",
        "Run this:\n```\nwhich python?\n```\nIt prints the path.",
        "Please note that the office is closed on Monday.",
        "Please hold while I look.",
        "",
    ],
}
INFORMS = {
    YES: [
        "The engineer comes on Friday.",
        "Thanks, your claim was accepted.",
        "Claim 12 approved.",
        "I could not find anything else.",
        "It is booked. Anything else?",
    ],
    MAYBE: [
        "Let me check that for you.",
        "I will send it tonight.",
        "Done.",
        "How about the oak one?",
        "That did not work, is there anything else I can do?",
        "Hi your parcel has left",
    ],
    NO: [
        "You're welcome! Have a lovely day.",
        "Thank you, Ana.",
        "Anything else?",
        "Glad I could help. Goodbye!",
        "Bye",
    ],
}


def both(text):
    return verbs.asks(text), verbs.informs(text)


@pytest.mark.parametrize(("text", "fit"), [(text, fit) for fit, texts in ASKS.items() for text in texts])
def test_asks(text, fit):
    assert verbs.asks(text) == fit


@pytest.mark.parametrize(("text", "fit"), [(text, fit) for fit, texts in INFORMS.items() for text in texts])
def test_informs(text, fit):
    assert verbs.informs(text) == fit


@pytest.mark.parametrize(
    "text",
    [
        "¿Cuál es su número de pedido?",
        "Por favor, indique su número de pedido.",
        "Bitte nennen Sie mir Ihre Bestellnummer.",
        "Hi Ihre Bestellung kommt morgen an",
        "Uw bestelling is verzonden en is morgen in huis.",
        "Votre commande a été expédiée.",
        "Podaj numer zamówienia.",
        "注文番号を教えてください。",
        "Ваш заказ отправлен.",
    ],
)
def test_other_languages_have_no_certain_verb_and_lack_none(text):
    assert both(text) == (MAYBE, MAYBE)


def test_a_foreign_sentence_in_an_english_message_may_be_a_request():
    assert both("I have found your booking and it is paid. Indique su número de teléfono.") == (MAYBE, YES)


@pytest.mark.parametrize("unit", ["what ", "please ", ", and ", '"', " ", "ok ", "(if ", "a.", "[", "how it sounds "])
def test_a_long_repetitive_message_is_read_to_its_end(unit):
    # With a pattern that backtracks over the whole text, this would not return.
    assert verbs.asks(unit * 50_000 + "\nWhat is your name?") >= MAYBE
