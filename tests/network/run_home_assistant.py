"""Run Home Assistant's MQTT integration on a loopback broker, and print its states as they change.

This runs under Home Assistant's own Python, as `run_home_assistant.py PORT FOLDER`.
"""

import asyncio
import json
import logging
import sys

from homeassistant import bootstrap, config_entries, core, loader


async def main(port, folder):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload"})  # No web server is wanted.
    await hass.async_start()
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="test",
        data={"broker": "127.0.0.1", "port": port},
        options={},
        source="user",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    while True:
        print(
            json.dumps({state.name: state.state for state in hass.states.async_all()}), flush=True
        )
        await asyncio.sleep(0.1)


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(int(sys.argv[1]), sys.argv[2]))
